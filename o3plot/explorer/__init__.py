"""The interactive view: one self-contained HTML page.

Python computes every order, flag, position and explanation. The scripts in `static/` filter and render them.
"""
