package storm

// AlreadyAliveException says that a topology's name is in use.
type AlreadyAliveException struct {
	Msg string `thrift:"1,required"`
}

func (e *AlreadyAliveException) Error() string { return e.Msg }

// NotAliveException says that no topology has this name or id.
type NotAliveException struct {
	Msg string `thrift:"1,required"`
}

func (e *NotAliveException) Error() string { return e.Msg }

// InvalidTopologyException says why a topology or a change to it is refused.
type InvalidTopologyException struct {
	Msg string `thrift:"1,required"`
}

func (e *InvalidTopologyException) Error() string { return e.Msg }

// AuthorizationException says that the caller may not do this.
type AuthorizationException struct {
	Msg string `thrift:"1,required"`
}

func (e *AuthorizationException) Error() string { return e.Msg }

// KeyNotFoundException says that no blob has this key.
type KeyNotFoundException struct {
	Msg string `thrift:"1,required"`
}

func (e *KeyNotFoundException) Error() string { return e.Msg }

// KeyAlreadyExistsException says that a blob's key is in use.
type KeyAlreadyExistsException struct {
	Msg string `thrift:"1,required"`
}

func (e *KeyAlreadyExistsException) Error() string { return e.Msg }

// IllegalStateException says that a blob cannot be deleted while a topology uses it.
type IllegalStateException struct {
	Msg string `thrift:"1,required"`
}

func (e *IllegalStateException) Error() string { return e.Msg }
