"""Each module here is a page, found by its list `routes`. Its endpoints are plain functions, which run in threads.

They reach the ledger through `site_of(request)` alone, and find a post's fields in `request.state.form`.
"""
