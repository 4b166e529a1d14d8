"""An A/B test on a shelf: who is in which variant, and what each variant's users have done."""
