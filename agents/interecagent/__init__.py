"""InteRecAgent (Huang et al., 2023): a language model plans, and conventional models work as its tools."""
