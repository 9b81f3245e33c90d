"""Statistical analysis of a field trial: disease progress, ANOVA and control."""
