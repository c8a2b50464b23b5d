"""The O3 figure: its rows and columns (`grid`), cell codes and labels (`content`), layout and drawing."""
