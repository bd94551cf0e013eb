package protoschema

import (
	"google.golang.org/genproto/googleapis/type/calendarperiod"
	"google.golang.org/genproto/googleapis/type/color"
	"google.golang.org/genproto/googleapis/type/date"
	"google.golang.org/genproto/googleapis/type/datetime"
	"google.golang.org/genproto/googleapis/type/dayofweek"
	"google.golang.org/genproto/googleapis/type/decimal"
	"google.golang.org/genproto/googleapis/type/expr"
	"google.golang.org/genproto/googleapis/type/fraction"
	"google.golang.org/genproto/googleapis/type/interval"
	"google.golang.org/genproto/googleapis/type/latlng"
	"google.golang.org/genproto/googleapis/type/money"
	"google.golang.org/genproto/googleapis/type/month"
	"google.golang.org/genproto/googleapis/type/phone_number"
	"google.golang.org/genproto/googleapis/type/postaladdress"
	"google.golang.org/genproto/googleapis/type/quaternion"
	"google.golang.org/genproto/googleapis/type/timeofday"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/apipb"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/fieldmaskpb"
	"google.golang.org/protobuf/types/known/sourcecontextpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/typepb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

// googleFile returns one of Google's files that a registry knows without a reference, or nil.
func googleFile(path string) protoreflect.FileDescriptor {
	for _, file := range []protoreflect.FileDescriptor{
		anypb.File_google_protobuf_any_proto, apipb.File_google_protobuf_api_proto,
		descriptorpb.File_google_protobuf_descriptor_proto, durationpb.File_google_protobuf_duration_proto,
		emptypb.File_google_protobuf_empty_proto, fieldmaskpb.File_google_protobuf_field_mask_proto,
		sourcecontextpb.File_google_protobuf_source_context_proto, structpb.File_google_protobuf_struct_proto,
		timestamppb.File_google_protobuf_timestamp_proto, typepb.File_google_protobuf_type_proto,
		wrapperspb.File_google_protobuf_wrappers_proto,

		calendarperiod.File_google_type_calendar_period_proto, color.File_google_type_color_proto,
		date.File_google_type_date_proto, datetime.File_google_type_datetime_proto,
		dayofweek.File_google_type_dayofweek_proto, decimal.File_google_type_decimal_proto,
		expr.File_google_type_expr_proto, fraction.File_google_type_fraction_proto,
		interval.File_google_type_interval_proto, latlng.File_google_type_latlng_proto,
		money.File_google_type_money_proto, month.File_google_type_month_proto,
		phone_number.File_google_type_phone_number_proto, postaladdress.File_google_type_postal_address_proto,
		quaternion.File_google_type_quaternion_proto, timeofday.File_google_type_timeofday_proto,
	} {
		if file.Path() == path {
			return file
		}
	}
	return nil
}

const metaPath = "confluent/meta.proto"

// confluentFile declares the names and field numbers of one of Confluent's files, or returns "".
func confluentFile(path string) string {
	const types = `syntax = "proto3"; package confluent.type; `
	switch path {
	case "confluent/type/decimal.proto":
		return types + `message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`
	case "confluent/type/variant.proto":
		return types + `message Variant { bytes metadata = 1; bytes value = 2; }`
	case metaPath:
		text := `syntax = "proto3"; package confluent; import "google/protobuf/descriptor.proto";
			message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; repeated Rule rules = 4; }
			message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }`
		for _, on := range [][2]string{{"File", "file"}, {"Message", "message"}, {"Field", "field"}, {"Enum", "enum"}, {"EnumValue", "enum_value"}} {
			text += "extend google.protobuf." + on[0] + "Options { Meta " + on[1] + "_meta = 1088; }"
		}
		return text
	default:
		return ""
	}
}
