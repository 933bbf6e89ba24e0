# Finds Lua functions with no annotation at all. lua-language-server checks only a signature that has been
# begun, and treats the rest as untyped. An anonymous function takes its types from where it is passed.

FNR == 1 { annotated = typed_plugin = 0; body = "" }

/---@(type|as) dsh\.Plugin/ { typed_plugin = 1 }
/^ *---@(param|return|type)/ { annotated = 1 }
/^ *--/ { next }

/^ *(local )?function [A-Za-z_]|^ *local [A-Za-z0-9_]+ = function\(/ {
  body = ""
  if (!annotated && /\([^)]|\($/) report("annotate this function's parameters with ---@param")
  else if (!annotated) { match($0, /^ */); body = substr($0, 1, RLENGTH) }
  watching = !annotated && /\(\)$/
}

watching && $0 ~ "^" body "  return " { report("annotate what this function returns with ---@return") }
watching && $0 == body "end" { watching = 0 }

/^  apply = function\([^)]/ && !annotated && !typed_plugin {
  report("`ctx` has no type here: put ---@type dsh.Plugin above the plugin's table")
}

{ annotated = 0 }

END { exit failed }

function report(message) {
  print FILENAME ":" FNR ": " message
  failed = 1
}
