"""Past one machine: observations in a lake, and the ledger derived from them on Ray.

Only `engine` imports Ray, so receivers and imports need no more than the base install.
"""
