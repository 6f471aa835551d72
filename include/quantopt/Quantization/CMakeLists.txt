quantopt_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Quantization)
quantopt_tablegen(Passes.td Passes.md -gen-pass-doc)
quantopt_tablegen(IntegerLowering.td IntegerLowering.h.inc -gen-op-interface-decls)
quantopt_tablegen(IntegerLowering.td IntegerLowering.cpp.inc -gen-op-interface-defs)
