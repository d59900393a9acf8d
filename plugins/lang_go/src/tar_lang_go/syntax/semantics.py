"""What Go's nodes mean at run time."""

from tar_toolkit.syntax import Semantics

_ROLES = r"""
((comment) @inert (#not-match? @inert "^//(go:(build|embed|linkname)|export )"))
(package_clause) @inert
(parenthesized_expression) @grouping

[(source_file) (block) (expression_case) (type_case) (communication_case) (default_case)] @block
(statement_list) @spread
((import_declaration) @import (#not-match? @import "\\s_\\s"))
[(function_declaration) (method_declaration) (func_literal)] @function
((function_declaration name: (_) @binding @name) (#not-any-of? @name "init" "main"))
(method_declaration name: (_) @binding @member)
(type_declaration (type_spec name: (_) @binding @name))
(field_declaration name: (_) @binding)
(parameter_declaration name: (_) @binding)
(var_spec name: (_) @binding)
(const_spec name: (_) @binding)
(short_var_declaration left: (expression_list (identifier) @binding))
(range_clause left: (expression_list (identifier) @binding))
[(keyed_element) (field_declaration)] @unordered

[(int_literal) (float_literal)] @number
[(interpreted_string_literal) (raw_string_literal)] @string
[(true) (false)] @operator
(binary_expression operator: _ @operator)
(assignment_statement operator: _ @operator)
(if_statement condition: (_) @condition)
(for_statement . (_) @loop_condition . (block))
[(expression_statement) (assignment_statement) (inc_statement) (dec_statement) (send_statement)
 (defer_statement) (go_statement)] @effect
((call_expression function: (_) @_call) @message
  (#match? @_call "^(errors\\.\\w+|fmt\\.Errorf|panic)$"))
(field_declaration tag: (_) @message)
(return_statement (expression_list
  . [(identifier) (selector_expression) (call_expression) (index_expression)] @value))
"""

SEMANTICS = Semantics(
    roles=_ROLES,
    no_value="tarloopZero({})",
    no_value_needs="\nfunc tarloopZero[T any](T) (zero T) { return }\n",
)
