"""Genes, innovation numbers and the operators that change or compare genomes."""
