"""`report`: statistics of one run or several, for people and for CI."""
