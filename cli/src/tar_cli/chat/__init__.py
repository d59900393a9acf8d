"""`tarloop chat`. Only that command imports this package, and so prompt_toolkit."""
