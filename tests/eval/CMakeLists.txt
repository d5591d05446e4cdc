sinter_unit_tests(sinter_ir)
sinter_pytest(dequantise)
