/* platform.h - the operations of wsdl/platform.wsdl, for the node and its client alike.
 *
 * The WSDL's type T is struct sb__T. An optional element is a pointer, and a repeated element E
 * is an array beside the count __sizeE. Every result starts with the members of struct sb__Result.
 */
#ifndef SB_WIRE_PLATFORM_H
#define SB_WIRE_PLATFORM_H

#include "gen/soapStub.h"
#include "wire/codec.h"

#define SB_PLATFORM_PATH "/soap/platform"

/* The sizes and times that the contract states. */
#define SB_PLATFORM_REQUEST_MAX ((size_t)1024 * 1024)
#define SB_PLATFORM_UPLOAD_MAX ((size_t)6 * 1024 * 1024) /* Of a request that carries files. */
#define SB_DEAD_LETTERS_DEFAULT 100
#define SB_DEAD_LETTERS_MAX 10000
#define SB_TAIL_WAIT_DEFAULT 20
#define SB_TAIL_WAIT_MAX 25

/* Each operation, with the types of its request and its response. */
#define SB_PLATFORM_OPERATIONS(X)                                                                  \
    X(CreateTopic, TopicRequest, TopicResult)                                                      \
    X(ListTopics, PlaceRequest, TopicsResult)                                                      \
    X(GetTopic, NameAtRequest, TopicResult)                                                        \
    X(SetTopic, TopicRequest, TopicResult)                                                         \
    X(DeleteTopic, DeleteRequest, Result)                                                          \
    X(CreateSubscription, SubscriptionRequest, SubscriptionResult)                                 \
    X(ListSubscriptions, PlaceRequest, SubscriptionsResult)                                        \
    X(GetSubscription, NameAtRequest, SubscriptionResult)                                          \
    X(SetSubscription, SubscriptionRequest, SubscriptionResult)                                    \
    X(PauseSubscription, NameAtRequest, SubscriptionResult)                                        \
    X(ResumeSubscription, NameAtRequest, SubscriptionResult)                                       \
    X(DeleteSubscription, DeleteRequest, Result)                                                   \
    X(CreatePrincipal, PrincipalRequest, TokenResult)                                              \
    X(GetCaller, PlaceRequest, PrincipalResult)                                                    \
    X(ListPrincipals, PlaceRequest, PrincipalsResult)                                              \
    X(ReplaceToken, TokenRequest, TokenResult)                                                     \
    X(DeletePrincipal, DeleteRequest, Result)                                                      \
    X(ListDeadLetters, DeadLettersRequest, DeadLettersResult)                                      \
    X(RetryDeadLetters, NameAtRequest, CountResult)                                                \
    X(DropDeadLetters, NameAtRequest, CountResult)                                                 \
    X(OpenTail, OpenTailRequest, OpenTailResult)                                                   \
    X(ReadTail, ReadTailRequest, ReadTailResult)                                                   \
    X(CloseTail, CloseTailRequest, Result)                                                         \
    X(BuryDeadLetters, NameAtRequest, CountResult)                                                 \
    X(CreateService, ServiceRequest, ServiceResult)                                                \
    X(ListServices, PlaceRequest, ServicesResult)                                                  \
    X(GetService, NameAtRequest, ServiceResult)                                                    \
    X(SetService, ServiceRequest, ServiceResult)                                                   \
    X(DeleteService, NameRequest, Result)                                                          \
    X(AddNode, NodeRequest, NodeResult)                                                            \
    X(ListNodes, PlaceRequest, NodesResult)                                                        \
    X(GetNode, NameAtRequest, NodeResult)                                                          \
    X(SetNode, NodeRequest, NodeResult)                                                            \
    X(ReplaceNodeToken, TokenRequest, NodeResult)                                                  \
    X(DeleteNode, DeleteRequest, Result)                                                           \
    X(GetSummary, PlaceRequest, StatusResult)                                                      \
    X(GetMatrix, MatrixRequest, MatrixResult)                                                      \
    X(DropOrphans, OrphansRequest, CountResult)                                                    \
    X(AddRule, RuleRequest, TopicResult)                                                           \
    X(SetRule, RuleRequest, TopicResult)                                                           \
    X(DeleteRule, TopicPartRequest, TopicResult)                                                   \
    X(AddHold, TopicPartRequest, TopicResult)                                                      \
    X(ReleaseHold, TopicPartRequest, TopicResult)                                                  \
    X(PurgeTopic, NameAtRequest, CountResult)                                                      \
    X(SetRate, RateRequest, SubscriptionResult)                                                    \
    X(Replay, ReplayRequest, CountResult)                                                          \
    X(ReportStatus, ReportRequest, SubscriptionResult)                                             \
    X(CreateSource, SourceRequest, SourceResult)                                                   \
    X(ListSources, PlaceRequest, SourcesResult)                                                    \
    X(GetSource, NameAtRequest, SourceResult)                                                      \
    X(SetSource, SourceRequest, SourceResult)                                                      \
    X(ReplaceSourceSecret, NameRequest, SourceResult)                                              \
    X(DeleteSource, NameRequest, Result)                                                           \
    X(TestSubscription, NameAtRequest, TestResult)                                                 \
    X(SetPrincipal, PrincipalRequest, PrincipalResult)                                             \
    X(RevokeTokens, RevokeRequest, PrincipalResult)                                                \
    X(RevokeNodeTokens, RevokeRequest, NodeResult)                                                 \
    X(ReinstateSubscription, NameRequest, SubscriptionResult)                                      \
    X(ExportConfiguration, PlaceRequest, ExportResult)                                             \
    X(ApplyConfiguration, ApplyRequest, ApplyResult)                                               \
    X(Explain, ExplainRequest, ExplainResult)                                                      \
    X(GetStatus, PlaceRequest, StatusResult)

/* sb_CreateTopic, and so on. */
#define SB_DECLARE_SIGNATURE(name, request, response) extern const struct sb_signature sb_##name;
SB_PLATFORM_OPERATIONS(SB_DECLARE_SIGNATURE)

#endif
