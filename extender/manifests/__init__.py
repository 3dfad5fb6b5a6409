"""Files that users write or save: YAML, pod templates, defaults and snapshots."""
