"""Says which pixels are the hand: guided by a fitted shape, or by colour and texture alone."""
