"""The learned reward, and how labels become one."""
