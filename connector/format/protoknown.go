package format

import (
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// A protoShape says how a message is represented in a tuple. Most messages become a map of their fields.
type protoShape uint8

const (
	shapeFields protoShape = iota
	shapeTimestamp
	shapeDecimal
	// shapeWrapper is a message that is represented by its only field.
	shapeWrapper
	// shapeJSON is google.protobuf.Value.
	shapeJSON
)

// shapeOf recognizes the well-known messages. It checks their fields too, because any schema may reuse their names.
func shapeOf(message protoreflect.MessageDescriptor) protoShape {
	fields := message.Fields()
	has := func(kinds ...protoreflect.Kind) bool {
		for i, kind := range kinds {
			if fields.Len() != len(kinds) || fields.Get(i).Kind() != kind || fields.Get(i).Cardinality() == protoreflect.Repeated {
				return false
			}
		}
		return true
	}
	switch name := message.FullName(); {
	case name == "google.protobuf.Timestamp" && has(protoreflect.Int64Kind, protoreflect.Int32Kind):
		return shapeTimestamp
	case name == "confluent.type.Decimal" && has(protoreflect.BytesKind, protoreflect.Uint32Kind, protoreflect.Int32Kind):
		return shapeDecimal
	case name.Parent() != "google.protobuf":
	case name == "google.protobuf.Value" && message.ParentFile().Path() == "google/protobuf/struct.proto":
		return shapeJSON
	case slices.Contains([]string{"google/protobuf/wrappers.proto", "google/protobuf/struct.proto"}, message.ParentFile().Path()):
		return shapeWrapper
	}
	return shapeFields
}

// builtInProto returns one of the files that Confluent's registry lets a schema import without a reference, or "".
func builtInProto(name string) string {
	const (
		proto3     = `syntax = "proto3"; `
		googleType = proto3 + `package google.type; `
	)
	switch name {
	case "confluent/meta.proto":
		return proto3 + `package confluent; import "google/protobuf/descriptor.proto";
			message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; repeated Rule rules = 4; }
			message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }
			extend google.protobuf.FileOptions { Meta file_meta = 1088; }
			extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
			extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
			extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
			extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }`
	case "confluent/type/decimal.proto", "confluent/types/decimal.proto":
		return proto3 + `package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`
	case "google/type/calendar_period.proto":
		return googleType + `enum CalendarPeriod { CALENDAR_PERIOD_UNSPECIFIED = 0; DAY = 1; WEEK = 2; FORTNIGHT = 3; MONTH = 4; QUARTER = 5; HALF = 6; YEAR = 7; }`
	case "google/type/color.proto":
		return googleType + `import "google/protobuf/wrappers.proto";
			message Color { float red = 1; float green = 2; float blue = 3; google.protobuf.FloatValue alpha = 4; }`
	case "google/type/date.proto":
		return googleType + `message Date { int32 year = 1; int32 month = 2; int32 day = 3; }`
	case "google/type/datetime.proto":
		return googleType + `import "google/protobuf/duration.proto";
			message DateTime {
				int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4; int32 minutes = 5; int32 seconds = 6; int32 nanos = 7;
				oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; }
			}
			message TimeZone { string id = 1; string version = 2; }`
	case "google/type/dayofweek.proto":
		return googleType + `enum DayOfWeek { DAY_OF_WEEK_UNSPECIFIED = 0; MONDAY = 1; TUESDAY = 2; WEDNESDAY = 3; THURSDAY = 4; FRIDAY = 5; SATURDAY = 6; SUNDAY = 7; }`
	case "google/type/decimal.proto":
		return googleType + `message Decimal { string value = 1; }`
	case "google/type/expr.proto":
		return googleType + `message Expr { string expression = 1; string title = 2; string description = 3; string location = 4; }`
	case "google/type/fraction.proto":
		return googleType + `message Fraction { int64 numerator = 1; int64 denominator = 2; }`
	case "google/type/interval.proto":
		return googleType + `import "google/protobuf/timestamp.proto";
			message Interval { google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2; }`
	case "google/type/latlng.proto":
		return googleType + `message LatLng { double latitude = 1; double longitude = 2; }`
	case "google/type/money.proto":
		return googleType + `message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }`
	case "google/type/month.proto":
		return googleType + `enum Month {
			MONTH_UNSPECIFIED = 0; JANUARY = 1; FEBRUARY = 2; MARCH = 3; APRIL = 4; MAY = 5; JUNE = 6;
			JULY = 7; AUGUST = 8; SEPTEMBER = 9; OCTOBER = 10; NOVEMBER = 11; DECEMBER = 12; }`
	case "google/type/phone_number.proto":
		return googleType + `message PhoneNumber {
			message ShortCode { string region_code = 1; string number = 2; }
			oneof kind { string e164_number = 1; ShortCode short_code = 2; }
			string extension = 3; }`
	case "google/type/postal_address.proto":
		return googleType + `message PostalAddress {
			int32 revision = 1; string region_code = 2; string language_code = 3; string postal_code = 4; string sorting_code = 5;
			string administrative_area = 6; string locality = 7; string sublocality = 8;
			repeated string address_lines = 9; repeated string recipients = 10; string organization = 11; }`
	case "google/type/quaternion.proto":
		return googleType + `message Quaternion { double x = 1; double y = 2; double z = 3; double w = 4; }`
	case "google/type/timeofday.proto":
		return googleType + `message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }`
	}
	return ""
}
