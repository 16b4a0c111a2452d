"""From what users pass to one `Dataset` and its `Design`: joining, class codes, gaps and scaling."""
