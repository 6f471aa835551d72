quantopt_tablegen(Evaluator.td Evaluator.h.inc -gen-op-interface-decls)
quantopt_tablegen(Evaluator.td Evaluator.cpp.inc -gen-op-interface-defs)
