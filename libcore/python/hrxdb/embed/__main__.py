"""Runs hrxdb-embed as `python -m hrxdb.embed`."""

from hrxdb.embed import main

main()
