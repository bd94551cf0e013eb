module example.com/greenhouse

go 1.26.0
