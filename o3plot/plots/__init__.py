"""The figures. They are drawn from a `ScreeningResult` or plain values, in rcParams' fonts and colors."""
