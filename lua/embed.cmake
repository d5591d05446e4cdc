# Writes OUTPUT, a C file that holds the Lua FILES, named by their paths under the current folder.
set(rows "")
foreach(file ${FILES})
  file(READ ${file} hex HEX)
  file(SIZE ${file} size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" text "${hex}")
  string(APPEND rows "    {\"${file}\", \"${text}\", ${size}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"lua/shipped.h\"\n\nconst ShippedFile shipped_files[] = {\n${rows}    {0}};\n")
