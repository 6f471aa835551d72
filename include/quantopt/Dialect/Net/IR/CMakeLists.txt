quantopt_tablegen(NetBase.td NetDialect.h.inc -gen-dialect-decls -dialect=net)
quantopt_tablegen(NetBase.td NetDialect.cpp.inc -gen-dialect-defs -dialect=net)
quantopt_tablegen(EncodingAttr.td EncodingAttr.h.inc -gen-attrdef-decls)
quantopt_tablegen(NetAttrs.td NetAttrs.cpp.inc -gen-attrdef-defs)
quantopt_tablegen(NetEnums.td NetEnums.h.inc -gen-enum-decls)
quantopt_tablegen(NetEnums.td NetEnums.cpp.inc -gen-enum-defs)
quantopt_tablegen(NetInterfaces.td NetInterfaces.h.inc -gen-op-interface-decls)
quantopt_tablegen(NetInterfaces.td NetInterfaces.cpp.inc -gen-op-interface-defs)
quantopt_tablegen(PlanAttrs.td PlanAttrs.h.inc -gen-attrdef-decls)

foreach(family Core Unary Binary Linear Spatial Shape Index Recurrent Nested Signal
    Composite Integer Encoded)
  quantopt_tablegen(${family}Ops.td ${family}Ops.h.inc -gen-op-decls)
  quantopt_tablegen(${family}Ops.td ${family}Ops.cpp.inc -gen-op-defs)
endforeach()

quantopt_tablegen(NetOps.td Ops.md -gen-dialect-doc -dialect=net)
