"""Find the parts of a text that are not prose, in plain text, LaTeX, Markdown, reStructuredText and Typst."""
