"""A small Python project on which every tool has something to say."""

from environments import make_environment

TEST = """
import unittest
import shop

class Shop(unittest.TestCase):
    def test_price(self):
        self.assertEqual(shop.price(), 1)
"""


def make_shop(workspace):
    make_environment(workspace / ".venv")
    (workspace / "pyproject.toml").write_text('[project]\nname = "shop"\nversion = "1"\n')
    (workspace / "shop.py").write_text("def price():\n    return 1\n")
    (workspace / "test_shop.py").write_text(TEST)
