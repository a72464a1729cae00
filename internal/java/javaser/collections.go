package javaser

// maxWrappers bounds the nested views that unwrap looks through, since a view may contain itself.
const maxWrappers = 16

// Items returns what an array, or one of the JDK's usual lists or sets, holds.
func Items(v any) (items []any, ok bool) {
	if array, ok := v.(*Array); ok {
		return array.Items, true
	}
	o := unwrap(v)
	if array, ok := o.Part("java.util.Arrays$ArrayList").Field("a").(*Array); ok {
		return array.Items, true
	}
	if p := o.Part("java.util.Collections$SingletonList", "java.util.Collections$SingletonSet"); p != nil {
		return []any{p.Field("element")}, true
	}
	if p := o.Part("java.util.ArrayList", "java.util.LinkedList", "java.util.HashSet",
		"java.util.Collections$EmptyList", "java.util.Collections$EmptySet"); p != nil {
		return p.Values(), true
	}
	if p := o.Part(immutable); p != nil && !isImmutableMap(p) {
		return p.Values(), true
	}
	return nil, false
}

// Entries returns the keys and values of one of the JDK's usual maps.
func Entries(v any) (entries [][2]any, ok bool) {
	o := unwrap(v)
	if p := o.Part("java.util.Collections$SingletonMap"); p != nil {
		return [][2]any{{p.Field("k"), p.Field("v")}}, true
	}
	p := o.Part("java.util.HashMap", "java.util.TreeMap", "java.util.Hashtable",
		"java.util.concurrent.ConcurrentHashMap", "java.util.Collections$EmptyMap", immutable)
	if p == nil || p.Class.Name == immutable && !isImmutableMap(p) {
		return nil, false
	}
	flat := p.Values()
	if p.Class.Name == "java.util.concurrent.ConcurrentHashMap" {
		flat = flat[:max(len(flat)-2, 0)] // It ends in two nulls.
	}
	for ; len(flat) >= 2; flat = flat[2:] {
		entries = append(entries, [2]any{flat[0], flat[1]})
	}
	return entries, true
}

// Strings is like [Items], for a collection that holds only strings.
func Strings(v any) (texts []string, ok bool) {
	items, ok := Items(v)
	for _, item := range items {
		text, isText := item.(string)
		if !isText {
			return nil, false
		}
		texts = append(texts, text)
	}
	return texts, ok
}

// immutable is the class under which List.of, Set.of and Map.of are serialized.
const immutable = "java.util.CollSer"

func isImmutableMap(p *Part) bool {
	tag, _ := p.Field("tag").(int32)
	return tag&0xff == 3
}

// unwrap looks through unmodifiable and synchronized views.
func unwrap(v any) *Object {
	o, _ := v.(*Object)
	for range maxWrappers {
		view := o.Part("java.util.Collections$UnmodifiableCollection", "java.util.Collections$UnmodifiableMap",
			"java.util.Collections$SynchronizedCollection", "java.util.Collections$SynchronizedMap")
		if view == nil {
			return o
		}
		o, _ = view.Field("c", "m").(*Object)
	}
	return nil
}
