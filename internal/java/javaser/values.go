// Package javaser reads and writes Java object streams as plain data. It loads no class and runs nothing.
//
// A value is nil, a string, a []byte, an [*Object], an [*Array], an [*Enum] or a
// [*Class]. Fields and array items may also be bool, int8, uint16 (a char),
// int16, int32, int64, float32 and float64. As in the stream, values may be
// shared and may form cycles, so a caller that walks them needs its own bound.
package javaser

// Class describes how the instances of a class are written.
type Class struct {
	// Name is as Java prints it: "a.B$C", "[Ljava.lang.String;". A dynamic proxy has none.
	Name             string
	SerialVersionUID int64
	// Super is the nearest serializable superclass, or nil.
	Super *Class
	// Interfaces are those of a dynamic proxy.
	Interfaces []string

	flags  byte
	fields []field
	// complete is false while the description is still being read.
	complete bool
}

type field struct {
	name string
	// code is the first letter of the JVM's name for the type.
	code byte
}

// Object is an instance of a class.
type Object struct {
	Class *Class
	// Parts holds what each serializable class in the hierarchy wrote, the topmost superclass first.
	Parts []Part
}

// Part is the data that one class in an object's hierarchy wrote.
type Part struct {
	Class  *Class
	Fields map[string]any
	// Extra is what the class's writeObject or writeExternal added: values, and [Block] between them.
	Extra []any
}

// Block holds primitives that a class wrote by itself. Only that class knows what they are.
type Block []byte

// Array is an array of anything but bytes.
type Array struct {
	Class *Class
	Items []any
}

// Enum is a constant of an enum.
type Enum struct {
	Class *Class
	Name  string
}

// Part returns the part for the first of these classes that o is an instance of, or nil. o may be nil.
func (o *Object) Part(classes ...string) *Part {
	for _, name := range classes {
		for i := 0; o != nil && i < len(o.Parts); i++ {
			if o.Parts[i].Class.Name == name {
				return &o.Parts[i]
			}
		}
	}
	return nil
}

// Field returns the value of the first of these fields that the class has. Several names serve a field that was
// renamed between releases. p may be nil.
func (p *Part) Field(names ...string) any {
	for i := 0; p != nil && i < len(names); i++ {
		if v, ok := p.Fields[names[i]]; ok {
			return v
		}
	}
	return nil
}

// Values returns Extra without its blocks.
func (p *Part) Values() (values []any) {
	for _, v := range p.Extra {
		if _, isBlock := v.(Block); !isBlock {
			values = append(values, v)
		}
	}
	return values
}
