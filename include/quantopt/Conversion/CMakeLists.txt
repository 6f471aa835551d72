quantopt_tablegen(Passes.td ConversionPasses.h.inc -gen-pass-decls -name Conversion)
quantopt_tablegen(Passes.td ConversionPasses.md -gen-pass-doc)
