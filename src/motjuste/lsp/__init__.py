"""The language server (LSP) for editors. It requires the `lsp` extra."""
