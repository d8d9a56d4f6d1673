"""Every way of showing a result: terminal, Markdown, JSON, HTML, figures and tables."""
