"""The decisions behind each verb. Nothing here opens a socket."""
