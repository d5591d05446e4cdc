"""libsinter-text through ctypes."""

import ctypes as c


class SinterError(Exception):
    pass


class Tokens(c.Structure):
    _fields_ = (("ids", c.POINTER(c.c_int32)), ("count", c.c_size_t))


class Piece(c.Structure):
    _fields_ = (("text", c.c_void_p), ("length", c.c_size_t))


class Library:
    """Calls the functions of libsinter and libsinter-text by their names, less the prefix."""

    def __init__(self, build):
        self.functions = c.CDLL(str(build / "lib" / "libsinter-text.so"))
        self.functions.sinter_error_message.restype = c.c_char_p
        self.functions.sinter_decode.restype = self.functions.sinter_decode_end.restype = Piece

    def call(self, name, *arguments):
        return getattr(self.functions, f"sinter_{name}")(*arguments)

    def check(self, name, *arguments):
        if self.call(name, *arguments) != 0:
            raise SinterError(self.call("error_message").decode())

    def make(self, name, *arguments):
        handle = c.c_void_p()
        self.check(name, *arguments, c.byref(handle))
        return handle

    def tokens(self, name, *arguments):
        tokens = Tokens()
        self.check(name, *arguments, c.byref(tokens))
        ids = tokens.ids[: tokens.count]
        self.call("tokens_free", c.byref(tokens))
        return ids


class Tokenizer:
    def __init__(self, library, path):
        self.library, self.handle = library, None
        checkpoint = library.make("checkpoint_open", bytes(path))
        try:
            self.handle = library.make("tokenizer_open", checkpoint)
        finally:
            library.call("checkpoint_close", checkpoint)

    def __del__(self):
        self.library.call("tokenizer_close", self.handle)

    def encode(self, text, allow_special=True):
        data = text.encode() if isinstance(text, str) else text
        return self.library.tokens("encode", self.handle, data, c.c_size_t(len(data)), allow_special)

    def pieces(self, ids):
        """What each token prints, then the end. Raises if one is not whole UTF-8 characters."""

        def text_of(*call):
            piece = self.library.call(*call)
            return c.string_at(piece.text, piece.length).decode()

        decoder = self.library.make("decoder_open", self.handle)
        pieces = [*(text_of("decode", decoder, token) for token in ids), text_of("decode_end", decoder)]
        self.library.call("decoder_close", decoder)
        return pieces
