from tar_toolkit.testing import check_language

ADD = "int add(int a, int b) { return a + b; }\n"
TEST = """#include <stdio.h>
int add(int a, int b);
int main(void) {
    int is_right = add(2, 3) == 5;
    printf("1..1\\n%s 1 - adds\\n", is_right ? "ok" : "not ok");
    return !is_right;
}
"""
MAKEFILE = "test:\n\t@cc -o test_add add.c test_add.c && ./test_add\n"


def test_it_keeps_the_contract():
    check_language(
        "{{ cookiecutter.language }}",
        files={"add.c": ADD, "test_add.c": TEST, "Makefile": MAKEFILE},
        source="add.c",
        wrong=ADD.replace("+", "-"),
        broken=ADD.replace("+", "+ +;"),
    )
