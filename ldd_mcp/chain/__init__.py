"""Reasoning chains: a thesis, its antitheses, a gated step and a verified outcome."""
