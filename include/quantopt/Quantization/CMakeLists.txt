quantopt_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Quantization)
quantopt_tablegen(Passes.td Passes.md -gen-pass-doc)
