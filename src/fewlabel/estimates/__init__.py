"""Every figure that a run states, with its range, and the samples that stand behind them."""
