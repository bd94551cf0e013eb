"""Parses a JSON list of statements in the dialect that the argument names, and prints those that fail."""

import json
import sys

import sqlglot
from sqlglot import exp

for statement in json.load(sys.stdin):
    try:
        trees = sqlglot.parse(statement, read=sys.argv[1], error_level=sqlglot.ErrorLevel.IMMEDIATE)
    except sqlglot.errors.SqlglotError as error:
        print(statement, error, sep="\n  ")
        continue
    # A Command is what sqlglot makes of text that it does not understand.
    if len(trees) != 1 or trees[0].find(exp.Command):
        print(statement, "is not one statement that sqlglot knows", sep="\n  ")
