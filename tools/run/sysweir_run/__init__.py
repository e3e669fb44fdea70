"""sysweir-run: one program under the patched kernel, as if it were local."""
