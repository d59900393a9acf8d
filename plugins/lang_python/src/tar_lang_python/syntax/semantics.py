"""What Python's nodes mean at run time."""

from tar_toolkit.syntax import Semantics

_ROLES = r"""
[(comment) (line_continuation) (pass_statement) (type_alias_statement)] @inert
(expression_statement . [(string) (concatenated_string) (ellipsis)] .) @inert
((future_import_statement name: (_) @_name) @inert (#eq? @_name "annotations"))
((if_statement condition: (_) @_test !alternative) @inert
  (#match? @_test "^(\\w+\\.)?TYPE_CHECKING$"))
((decorated_definition (decorator) @_mark) @inert (#match? @_mark "^@(\\w+\\.)?overload$"))
((decorator) @inert (#match? @inert "^@(\\w+\\.)?(final|override)$"))
(typed_parameter ":" @inert type: (_) @inert) @grouping
(typed_default_parameter ":" @inert type: (_) @inert)
(function_definition "->" @inert return_type: (_) @inert)
(function_definition type_parameters: (_) @inert)
(class_definition type_parameters: (_) @inert)
(assignment ":" @inert type: (_) @inert)
(function_definition body: (block (expression_statement (assignment !right)) @inert))
(module (expression_statement (assignment !right)) @inert)
(class_definition !superclasses body: (block (expression_statement (assignment !right)) @inert))
(decorated_definition (class_definition (block (expression_statement (assignment)) @live)))
((module (expression_statement) @inert) (#eq? @inert "TYPE_CHECKING = False"))
((expression_statement (assignment right: (call function: (_) @_maker))) @inert
  (#match? @_maker "^(\\w+\\.)?(TypeVar|ParamSpec|TypeVarTuple)$"))
((expression_statement (assignment type: (_) @_type)) @inert (#match? @_type "TypeAlias$"))
((call function: (_) @_cast @inert arguments: (argument_list . (_) @inert . "," @inert) @grouping)
  @grouping (#match? @_cast "^((typing|t)\\.)?cast$"))
(parenthesized_expression) @grouping
((class_definition superclasses: (_) @_bases) @inert
  (#match? @_bases "\\b(Protocol|TypedDict)\\b")
  (#not-match? @inert "\\b(return|raise|yield|self\\.)"))
(decorated_definition (class_definition (block (expression_statement (assignment ":" @live)))))
((decorated_definition
  (class_definition (block (expression_statement (assignment type: (_) @live)))))
  (#match? @live "ClassVar|InitVar|KW_ONLY"))
((class_definition superclasses: (_) @_bases
  body: (block (expression_statement (assignment ":" @live type: (_) @live))))
  (#match? @_bases "\\b(BaseModel|BaseSettings|NamedTuple|SQLModel|Struct)\\b"))

[(module) (block)] @block
[(import_statement) (import_from_statement) (future_import_statement)] @import
((expression_statement (_ left: (_) @_all)) @import (#eq? @_all "__all__"))
[(function_definition) (lambda)] @function
(function_definition name: (_) @binding @name)
(class_definition name: (_) @binding @name)
(parameters (identifier) @binding)
(typed_parameter (identifier) @binding)
(default_parameter name: (_) @binding)
(typed_default_parameter name: (_) @binding)
(assignment left: (identifier) @binding)
(pattern_list (identifier) @binding)
(for_statement left: (identifier) @binding)
(for_in_clause left: (identifier) @binding)
(as_pattern_target (identifier) @binding)
[(keyword_argument) (pair)] @unordered
(set (_) @unordered)

[(integer) (float)] @number
(string) @string
(interpolation) @interpolation
[(true) (false)] @operator
(binary_operator operator: _ @operator)
(boolean_operator operator: _ @operator)
(comparison_operator operators: _ @operator)
(augmented_assignment operator: _ @operator)
(if_statement condition: (_) @condition)
(elif_clause condition: (_) @condition)
(if_clause (_) @condition)
(conditional_expression (_) "if" . (_) @condition)
(while_statement condition: (_) @loop_condition)
(expression_statement [(call) (await) (augmented_assignment) (yield)]) @effect
(expression_statement (assignment left: [(attribute) (subscript)])) @effect
[(raise_statement) (delete_statement)] @effect
[(raise_statement) (assert_statement)] @message
((argument_list "," @inert .
  (keyword_argument name: (_) @_name value: [(string) (concatenated_string)]) @inert)
  (#any-of? @_name "help" "help_text" "epilog" "metavar" "doc"))
((return_statement (_) @value) (#not-eq? @value "None"))
((assignment right: (_) @value) (#not-eq? @value "None"))
"""

SEMANTICS = Semantics(
    roles=_ROLES,
    same_kinds={
        "typed_default_parameter": "default_parameter",
        "expression_list": "tuple",
        "pattern_list": "tuple_pattern",
    },
    synonyms=(("== None", "is None"), ("!= None", "is not None")),
    declaration_files=(".pyi",),
    negation="not ({})",
    never="False and ({})",
    no_statement="pass",
    no_value="None",
)
