module moorage.example/moorage

go 1.23
