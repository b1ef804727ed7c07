"""Tables as people save them: delimited text and workbooks, their columns, numbers and times."""
