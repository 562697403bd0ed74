package api

// Optional returns v as an optional field, which is left out if v is the zero value.
func Optional[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

// Value returns what an optional field holds, or fallback if it is absent.
func Value[T any](field *T, fallback T) T {
	if field == nil {
		return fallback
	}
	return *field
}
