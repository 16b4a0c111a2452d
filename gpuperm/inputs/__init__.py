"""From what users pass to what the engine needs: checking, joining, imputing and scaling."""
