"""What Rust's nodes mean at run time."""

from tar_toolkit.syntax import Semantics

_ROLES = r"""
[(line_comment) (block_comment) (lifetime) (visibility_modifier)] @inert
([(attribute_item) (inner_attribute_item)] @inert
  (#match? @inert "^#!?\\[(allow|warn|deny|forbid|expect|doc|inline|cold|must_use|deprecated)\\b"))
([(attribute_item) (inner_attribute_item)] @inert
  (#match? @inert "^#!?\\[(rustfmt|clippy|cfg_attr\\(docsrs)"))
((attribute_item) @_test @inert . (attribute_item)* @inert . (_) @inert
  (#match? @_test "^#\\[(cfg\\((all\\()?test\\b|(\\w+::)?test\\b)"))
(parenthesized_expression) @grouping

[(source_file) (block) (declaration_list) (match_block)] @block
((use_declaration) @import (#not-match? @import "^pub "))
[(function_item) (closure_expression)] @function
(function_item name: (_) @binding @name)
(struct_item name: (_) @binding @name)
(enum_item name: (_) @binding @name)
(const_item name: (_) @binding @name)
(field_declaration name: (_) @binding)
(enum_variant name: (_) @binding)
(parameter pattern: (identifier) @binding)
(closure_parameters (identifier) @binding)
(let_declaration pattern: (identifier) @binding)
(for_expression pattern: (identifier) @binding)
[(field_initializer) (shorthand_field_initializer) (field_declaration)] @unordered

[(integer_literal) (float_literal)] @number
[(string_literal) (raw_string_literal)] @string
(boolean_literal) @operator
(binary_expression operator: _ @operator)
(compound_assignment_expr operator: _ @operator)
((if_expression condition: (_) @condition) (#not-match? @condition "\\blet\\b"))
(while_expression condition: (_) @loop_condition)
(expression_statement [(call_expression) (assignment_expression) (compound_assignment_expr)
  (try_expression) (await_expression) (macro_invocation)]) @effect
[(attribute_item) (inner_attribute_item)] @message
((macro_invocation macro: (_) @_macro) @message
  (#match? @_macro "^(panic|unreachable|unimplemented|todo|bail|anyhow|(debug_)?assert\\w*)$"))
((call_expression function: (_) @_call) @message (#match? @_call "\\.(expect|context)$"))
((block [(identifier) (field_expression) (call_expression) (macro_invocation)] @value .)
  (#not-match? @value "^(Ok\\(|Err\\(|None$)"))
((call_expression function: (_) @_ok arguments: (arguments (_) @value))
  (#eq? @_ok "Ok") (#not-eq? @value "()"))
"""

SEMANTICS = Semantics(roles=_ROLES, no_value="Default::default()")
