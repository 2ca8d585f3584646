"""One record for each coding client: its hooks, payloads, replies, transcripts and settings.

Every hook imports these modules, so at import they use only what `json` has already loaded.
"""
