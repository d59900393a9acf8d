"""What the nodes of JavaScript and TypeScript mean at run time."""

from dataclasses import replace

from tar_toolkit.syntax import Semantics

_ROLES = r"""
[(comment) (empty_statement)] @inert
[(parenthesized_expression) (formal_parameters)] @grouping

[(program) (statement_block) (class_body) (switch_body) (switch_case) (switch_default)] @block
(import_statement (import_clause)) @import
(export_statement (export_clause)) @import
((program (_ (variable_declarator value: (call_expression function: (_) @_call))) @import)
  (#eq? @_call "require"))
[(function_declaration) (function_expression) (generator_function_declaration)
 (generator_function) (arrow_function) (method_definition)] @function
(function_declaration name: (_) @binding @name)
(generator_function_declaration name: (_) @binding @name)
(class_declaration name: (_) @binding @name)
(method_definition name: (_) @binding @name)
(variable_declarator name: (identifier) @name value: [(arrow_function) (function_expression)])
(variable_declarator name: (identifier) @binding)
(arrow_function parameter: (_) @binding)
(for_in_statement left: (identifier) @binding)
(catch_clause parameter: (identifier) @binding)
[(pair) (shorthand_property_identifier) (export_specifier) (pair_pattern)
 (shorthand_property_identifier_pattern)] @unordered

(number) @number
[(string) (template_string)] @string
(template_substitution) @interpolation
[(true) (false)] @operator
(binary_expression operator: _ @operator)
(augmented_assignment_expression operator: _ @operator)
(if_statement condition: (parenthesized_expression (_) @condition))
(ternary_expression condition: (_) @condition)
(while_statement condition: (_) @loop_condition)
(do_statement condition: (_) @loop_condition)
(for_statement condition: (_) @loop_condition)
(expression_statement [(call_expression) (await_expression) (assignment_expression)
  (augmented_assignment_expression) (update_expression) (yield_expression)]) @effect
(throw_statement) @effect @message
((return_statement (_) @value) (#not-any-of? @value "undefined" "null"))
((variable_declarator value: (_) @value) (#not-any-of? @value "undefined" "null"))
(arrow_function body: (expression) @value)
"""
_ONLY_JAVASCRIPT = """
(formal_parameters (identifier) @binding)
(assignment_pattern left: (identifier) @binding)
"""
_ONLY_TYPESCRIPT = """
[(type_annotation) (type_predicate_annotation) (asserts_annotation) (type_parameters)
 (type_arguments) (implements_clause) (accessibility_modifier) (override_modifier)
 (interface_declaration) (type_alias_declaration) (ambient_declaration) (function_signature)
 (method_signature) (abstract_method_signature) (index_signature)] @inert
(export_statement declaration: [(interface_declaration) (type_alias_declaration)
  (ambient_declaration) (function_signature)]) @inert
(export_statement "type") @inert
(import_statement "type") @inert
(import_specifier "type") @inert
(export_specifier "type") @inert
(public_field_definition ["readonly" "?" "!"] @inert)
(optional_parameter "?" @inert)
(as_expression "as" @inert . _ @inert) @grouping
(satisfies_expression "satisfies" @inert . (_) @inert) @grouping
(non_null_expression "!" @inert) @grouping
[(required_parameter) (optional_parameter) (type_assertion)] @grouping
(public_field_definition name: (_) @binding)
(required_parameter pattern: (identifier) @binding)
(optional_parameter pattern: (identifier) @binding)
"""

JAVASCRIPT_SEMANTICS = Semantics(
    roles=_ROLES + _ONLY_JAVASCRIPT,
    synonyms=(("var", "let"), ("var", "const"), ("let", "const")),
    same_kinds={"variable_declaration": "lexical_declaration"},
    no_value="undefined",
)
TYPESCRIPT_SEMANTICS = replace(
    JAVASCRIPT_SEMANTICS,
    roles=_ROLES + _ONLY_TYPESCRIPT,
    declaration_files=(".d.ts", ".d.mts", ".d.cts"),
)
TSX_SEMANTICS = replace(  # Its `<T>` starts an element, and is no cast.
    TYPESCRIPT_SEMANTICS, roles=TYPESCRIPT_SEMANTICS.roles.replace(" (type_assertion)", "")
)
