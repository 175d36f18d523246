"""HTML, Markdown, JUnit and the regression gate, from run folders alone."""
