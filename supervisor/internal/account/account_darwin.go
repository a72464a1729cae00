package account

import "errors"

// CheckSupported says why this process cannot run workers as others.
func CheckSupported() error { return errors.New("that needs Linux") }

func (*Account) grantRead(string) error { return CheckSupported() }

func (*Account) do(func() error) error { return CheckSupported() }
