import pytest

from tarloop import Toolbox

SOURCE = """\
//! A cart has a total.
pub const LIMIT: u32 = 9;
static mut COUNT: u32 = 0;
pub type Prices = Vec<u32>;

#[derive(Debug)]
pub struct Cart<T> {
    pub prices: Vec<T>,
}

pub enum Size { Small, Large { extra: u8 } }

pub trait Priced {
    type Unit;
    fn total(&self) -> u32;
}

impl<'a, T: Copy> Priced for &'a crate::Cart<T> {
    type Unit = T;
    #[inline]
    fn total(
        &self,
    ) -> u32 {
        fn inner() {}
        self.prices.first().unwrap();
        double!(LIMIT)
    }
}

macro_rules! double {
    ($x:expr) => { $x * 2 };
}

mod checks {
    pub async fn run(size: Option<u8>) {
        let name = "total";
        println!("{}", cart.total());
        match size { Some(n) => stop(n), None => {} }
    }
}
"""


@pytest.fixture
async def box(workspace):
    (workspace / "Cargo.toml").write_text('[package]\nname = "shop"\nedition = "2024"\n')
    (workspace / "lib.rs").write_text(SOURCE)
    async with Toolbox(workspace, tools=["cs", "read", "edit"], approve=True) as opened:
        yield opened


async def search(box, query, mode):
    result = await box.call("cs", {"query": query, "mode": mode, "limit": 100})
    assert result.status == "ok", result.text
    return result.data["matches"]


async def edit(box, old, new):
    return await box.call("edit", {"edits": [{"path": "lib.rs", "old": old, "new": new}]})


async def test_the_outline_has_every_kind_of_item(box):
    found = await search(box, "lib.rs", "outline")
    assert [f"{each['kind']} {each['qualified']}" for each in found] == [
        *("constant LIMIT", "variable COUNT", "type Prices", "struct Cart", "field Cart.prices"),
        *("enum Size", "variant Size.Small", "variant Size.Large", "field Size.Large.extra"),
        *("trait Priced", "type Priced.Unit", "method Priced.total"),
        *("type Cart.Unit", "method Cart.total", "function Cart.total.inner"),
        *("macro double", "module checks", "function checks.run"),
    ]


@pytest.mark.parametrize(
    ("query", "signature"),
    [
        ("Cart::total", "fn total(&self) -> u32"),
        ("pub async fn run", "pub async fn run(size: Option<u8>)"),
        ("lib::checks::run()", "pub async fn run(size: Option<u8>)"),
        ("double!", "macro_rules! double"),
    ],
)
async def test_a_definition_is_found_as_rust_spells_it(box, query, signature):
    assert [each["signature"] for each in await search(box, query, "def")] == [signature]


async def test_references_reach_into_macros_and_leave_out_prose(box):
    found = await search(box, "total", "refs")
    assert [each["line"] for each in found] == [15, 21, 37]
    assert found[2]["within"] == "checks.run"


@pytest.mark.parametrize(
    ("pattern", "lines"),
    [
        ("$A.unwrap()", [25]),
        ("double!($$$)", [26]),
        ("println!($$$)", [37]),
        ("let $A = $B;", [36]),
        ("Vec<$T>", [4, 8]),
        ("Some($N) => $B", [38]),
        ("#[derive($$$)]", [6]),
        ("pub async fn $F($$$) { $$$ }", [35]),
    ],
)
async def test_patterns(box, pattern, lines):
    assert [each["line"] for each in await search(box, pattern, "ast")] == lines


async def test_read_by_symbol_includes_attributes(box):
    result = await box.call("read", {"path": "lib.rs", "symbol": "Cart::total"})
    assert result.text.startswith("lib.rs: lines 20-27 of 40\n20|    #[inline]")


@pytest.mark.needs("cargo", "rustfmt")
async def test_only_rusts_own_parser_refuses_an_edit(box):
    from tar_lang_rust.syntax import SYNTAX

    newer = 'unsafe extern "C" { pub safe fn abs(x: i32) -> i32; }\nmod checks'
    assert SYNTAX.first_error(SOURCE.replace("mod checks", newer).encode())
    assert (await edit(box, "mod checks", newer)).text == "Edited lib.rs:34."
    assert "would no longer parse. lib.rs:2:" in (await edit(box, "= 9;", "= 9 +;")).text


@pytest.mark.needs("cargo", "rustfmt")
async def test_a_rust_that_is_older_than_the_project_only_warns(box):
    (box.workspace / "Cargo.toml").write_text('[package]\nname = "a"\nrust-version = "1.999"\n')
    result = await edit(box, "= 9;", "= 9 +;")
    assert result.status == "ok" and "needs Rust 1.999" in result.text
