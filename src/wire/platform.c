#include "wire/platform.h"

#include "wire/signature.h"

#define TYPE(T, required) SB_MESSAGE_TYPE(sb, T, required)
#define SOMETHING "a required element"

TYPE(TopicRequest, "the element Name")
TYPE(PlaceRequest, SOMETHING)
TYPE(MatrixRequest, SOMETHING)
TYPE(NameRequest, "the element Name")
TYPE(DeleteRequest, "the element Name")
TYPE(OrphansRequest, SOMETHING)
TYPE(PrincipalRequest, "the element Name")
TYPE(TokenRequest, "the element Name")
TYPE(RevokeRequest, "the element Name")
TYPE(NameAtRequest, "the element Name")
TYPE(ServiceRequest, "the element Name")
TYPE(SourceRequest, "the element Name")
TYPE(NodeRequest, "the element Name")
TYPE(SubscriptionRequest, SOMETHING)
TYPE(DeadLettersRequest, "the element Name")
TYPE(RuleRequest, "the element Topic or Name")
TYPE(TopicPartRequest, "the element Topic")
TYPE(RateRequest, "the element Name or EventsPerHour")
TYPE(ReplayRequest, "the element Name or Since")
TYPE(ReportRequest, "the element Name or State")
TYPE(OpenTailRequest, "the element Expression")
TYPE(ReadTailRequest, "the element Tail")
TYPE(CloseTailRequest, "the element Tail")
TYPE(ApplyRequest, "the element Document, or a File's Name or Contents")
TYPE(ExplainRequest, "the element Path")

TYPE(TopicResult, SOMETHING)
TYPE(TopicsResult, SOMETHING)
TYPE(Result, SOMETHING)
TYPE(SubscriptionResult, SOMETHING)
TYPE(SubscriptionsResult, SOMETHING)
TYPE(TestResult, SOMETHING)
TYPE(TokenResult, SOMETHING)
TYPE(PrincipalResult, SOMETHING)
TYPE(PrincipalsResult, SOMETHING)
TYPE(DeadLettersResult, SOMETHING)
TYPE(CountResult, SOMETHING)
TYPE(OpenTailResult, SOMETHING)
TYPE(ReadTailResult, SOMETHING)
TYPE(ServiceResult, SOMETHING)
TYPE(ServicesResult, SOMETHING)
TYPE(SourceResult, SOMETHING)
TYPE(SourcesResult, SOMETHING)
TYPE(NodeResult, SOMETHING)
TYPE(NodesResult, SOMETHING)
TYPE(MatrixResult, SOMETHING)
TYPE(ExportResult, SOMETHING)
TYPE(ApplyResult, SOMETHING)
TYPE(ExplainResult, SOMETHING)
TYPE(StatusResult, SOMETHING)

/* A newer node may say more than we know. But a request is done in full or not at all. */
#define SIGNATURE(name, request, response)                                                         \
    const struct sb_signature sb_##name = {{false, #name, &type_##request, false},                 \
                                           {false, #name "Response", &type_##response, true}};

SB_PLATFORM_OPERATIONS(SIGNATURE)
