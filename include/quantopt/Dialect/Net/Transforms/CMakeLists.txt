quantopt_tablegen(Passes.td CleanupPasses.h.inc -gen-pass-decls -name NetCleanup)
quantopt_tablegen(Passes.td CleanupPasses.md -gen-pass-doc)
