"""Arrays and images on a device, and the memory behind them."""
