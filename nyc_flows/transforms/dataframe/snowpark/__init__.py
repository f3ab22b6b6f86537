"""Snowpark's DataFrame interface. It writes the Snowflake SQL that Snowpark would send to the server."""
