/* operation_list.h - the one list of the platform's operations, which manage a node over SOAP.
 *
 * The client's and the node's codec, the node's dispatch table, the handlers' declarations,
 * wsdl/platform.wsdl and the reference all follow from it. To add an operation, add its row here,
 * its types to schemas/platform.xsd and its handler to src/api, and run ./dev reference.
 *
 * A file that includes this one first defines SB_OPERATION, SB_REQUEST or both, to pick out the
 * columns that it needs. So there is no include guard, and both macros are undefined at the end.
 *
 * SB_OPERATION(name, request type, response type, who, rank, flags, place, run, reply, description)
 *
 *   who, rank    Who may call it; see routing/access/access_rule.h. Nothing that an operator or a
 * viewer may do reads an event, loses one, or sends it elsewhere. flags        One of CHANGE (it
 * changes the routing table, and is audited), AUDITED (success is recorded on _audit) and QUIET
 * (only a refusal is). Add SLOW for the longer time limit, which a change has anyway, and UPLOAD if
 * the request may carry files. place        The function that chooses the node where it runs. run,
 * reply   The handler's two functions; see api/platform/call.h.
 *
 * SB_REQUEST(type, required elements, stamp, discard)
 *
 *   required elements   How the error names them when one is missing.
 *   stamp, discard      IF_STAMP and DISCARD if the type has those elements, and otherwise NONE.
 */
#ifndef SB_OPERATION
#define SB_OPERATION(...)
#endif
#ifndef SB_REQUEST
#define SB_REQUEST(...)
#endif

/* Topics, their rules and their holds */
SB_OPERATION(CreateTopic, TopicRequest, TopicResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_create_topic, sb_reply_topic, "Makes a topic.")
SB_OPERATION(ListTopics, PlaceRequest, TopicsResult, SB_ONLY, SB_VIEWERS, QUIET, sb_place_asked,
             sb_op_nothing, sb_reply_topics, "Lists the topics.")
SB_OPERATION(GetTopic, NameAtRequest, TopicResult, SB_ONLY, SB_VIEWERS, QUIET,
             sb_place_asked_with_name, sb_op_get_topic, sb_reply_topic,
             "Shows a topic, with its Status.")
SB_OPERATION(SetTopic, TopicRequest, TopicResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE, sb_place_root,
             sb_op_set_topic, sb_reply_topic, "Changes the fields given.")
SB_OPERATION(DeleteTopic, DeleteRequest, Result, SB_ONLY, SB_ADMINISTRATORS, CHANGE, sb_place_root,
             sb_op_delete_topic, sb_reply_hints,
             "Deletes a topic and its stored events. Subscriptions that name it stay.")
SB_OPERATION(PurgeTopic, NameAtRequest, CountResult, SB_ONLY, SB_TREE_ADMINISTRATORS, AUDITED,
             sb_place_asked_with_name, sb_op_purge, sb_reply_count,
             "Removes the topic's events and dead letters from one node, delivered or not.")
SB_OPERATION(AddHold, TopicPartRequest, TopicResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_add_hold, sb_reply_topic,
             "Until it is released, none of the topic's events leaves the persistent tier, on any "
             "node.")
SB_OPERATION(ReleaseHold, TopicPartRequest, TopicResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_release_hold, sb_reply_topic, "Ends one hold.")
SB_OPERATION(AddRule, RuleRequest, TopicResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE, sb_place_root,
             sb_op_add_rule, sb_reply_topic,
             "Adds a rule to a topic. A mistake in it is refused, with its position.")
SB_OPERATION(SetRule, RuleRequest, TopicResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE, sb_place_root,
             sb_op_set_rule, sb_reply_topic, "Changes or moves a rule.")
SB_OPERATION(DeleteRule, TopicPartRequest, TopicResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_delete_rule, sb_reply_topic, "Deletes a rule.")

/* Subscriptions */
SB_OPERATION(CreateSubscription, SubscriptionRequest, SubscriptionResult, SB_PRINCIPALS,
             SB_ADMINISTRATORS, CHANGE, sb_place_root, sb_op_subscribe, sb_reply_subscription,
             "Subscribes, from now on. For anyone whom the subscriber ACL of each topic named "
             "admits.")
SB_OPERATION(ListSubscriptions, PlaceRequest, SubscriptionsResult, SB_OWNER_OR, SB_VIEWERS, QUIET,
             sb_place_asked, sb_op_report, sb_reply_subscriptions,
             "Lists the caller's subscriptions, or all for one with a role, each with its Status.")
SB_OPERATION(GetSubscription, NameAtRequest, SubscriptionResult, SB_OWNER_OR, SB_VIEWERS, QUIET,
             sb_place_home_or_here, sb_op_get_subscription, sb_reply_subscription,
             "Shows a subscription, with its Status.")
SB_OPERATION(SetSubscription, SubscriptionRequest, SubscriptionResult, SB_OWNER_OR,
             SB_ADMINISTRATORS, CHANGE, sb_place_root, sb_op_set_subscription,
             sb_reply_subscription,
             "Changes the fields given, and keeps the backlog. A new expression, filter, tier or "
             "home makes a successor.")
SB_OPERATION(PauseSubscription, NameAtRequest, SubscriptionResult, SB_OWNER_OR, SB_OPERATORS,
             AUDITED, sb_place_home, sb_op_pause, sb_reply_subscription,
             "Stops delivery, across restarts too, while events queue.")
SB_OPERATION(ResumeSubscription, NameAtRequest, SubscriptionResult, SB_OWNER_OR, SB_OPERATORS,
             AUDITED, sb_place_home, sb_op_resume, sb_reply_subscription,
             "Ends a pause, or a wait between retries.")
SB_OPERATION(SetRate, RateRequest, SubscriptionResult, SB_OWNER_OR, SB_OPERATORS, AUDITED,
             sb_place_home, sb_op_set_rate, sb_reply_subscription,
             "Limits how fast a subscription is sent its events.")
SB_OPERATION(Replay, ReplayRequest, CountResult, SB_OWNER_OR, SB_OPERATORS, AUDITED, sb_place_home,
             sb_op_replay, sb_reply_count,
             "Sends a subscription the matching events that the tree still stores, from a time on. "
             "Count is how many of its home's own are to be read for that.")
SB_OPERATION(GetReplay, NameAtRequest, ReplayResult, SB_OWNER_OR, SB_VIEWERS, QUIET, sb_place_home,
             sb_op_get_replay, sb_reply_replay,
             "Shows how far a subscription's latest replay has come at each node.")
SB_OPERATION(CancelReplay, NameAtRequest, CountResult, SB_OWNER_OR, SB_OPERATORS, AUDITED,
             sb_place_home, sb_op_cancel_replay, sb_reply_count,
             "Ends a subscription's replay. Count is 0 if none was under way.")
SB_OPERATION(ReportStatus, ReportRequest, SubscriptionResult, SB_OWNER_OR, SB_ADMINISTRATORS, QUIET,
             sb_place_home, sb_op_report_status, sb_reply_subscription,
             "Records what a subscriber says of itself, and publishes it on _status.")
SB_OPERATION(TestSubscription, NameAtRequest, TestResult, SB_OWNER_OR, SB_OPERATORS, AUDITED | SLOW,
             sb_place_home, sb_op_test_subscription, sb_reply_test,
             "Sends one marked event from the subscription's home, past its queue, and tells how "
             "far it got. Waits for up to 25 s.")
SB_OPERATION(
    TestDestination, SubscriptionRequest, TestResult, SB_PRINCIPALS, SB_ADMINISTRATORS,
    AUDITED | SLOW, sb_place_destination_test, sb_op_test_destination, sb_reply_test,
    "As TestSubscription, for settings that are not saved. With a Name, they are changes to "
    "that subscription. For anyone who could save them.")
SB_OPERATION(GetTemplate, NameRequest, TemplateResult, SB_OWNER_OR, SB_ADMINISTRATORS, AUDITED,
             sb_place_root, sb_op_get_template, sb_reply_template,
             "Gives a subscription's template, so that it can be edited.")
SB_OPERATION(ReinstateSubscription, NameRequest, SubscriptionResult, SB_OWNER_OR, SB_ADMINISTRATORS,
             CHANGE, sb_place_root, sb_op_reinstate, sb_reply_subscription,
             "Lets a suspended subscription deliver again, its backlog first.")
SB_OPERATION(DeleteSubscription, DeleteRequest, Result, SB_OWNER_OR, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_unsubscribe, sb_reply_hints,
             "Deletes a subscription, its backlog and its dead letters.")

/* Principals */
SB_OPERATION(CreatePrincipal, PrincipalRequest, TokenResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_create_principal, sb_reply_token,
             "Makes a principal, and returns its token.")
SB_OPERATION(GetCaller, PlaceRequest, PrincipalResult, SB_PRINCIPALS, SB_NOBODY, QUIET,
             sb_place_asked, sb_op_nothing, sb_reply_caller, "Gives the caller, with its role.")
SB_OPERATION(ListPrincipals, PlaceRequest, PrincipalsResult, SB_ONLY, SB_VIEWERS, QUIET,
             sb_place_asked, sb_op_nothing, sb_reply_principals, "Lists the principals.")
SB_OPERATION(ReplaceToken, TokenRequest, TokenResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_replace_token, sb_reply_token,
             "Gives a principal a new token. The old one stops working at once, or after the "
             "overlap.")
SB_OPERATION(SetPrincipal, PrincipalRequest, PrincipalResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_set_principal, sb_reply_principal,
             "Gives a principal another role.")
SB_OPERATION(RevokeTokens, RevokeRequest, PrincipalResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_revoke_tokens, sb_reply_principal,
             "Ends a principal's tokens and the long polls that came with them, and suspends its "
             "subscriptions.")
SB_OPERATION(DeletePrincipal, DeleteRequest, Result, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_delete_principal, sb_reply_hints,
             "Deletes a principal and its subscriptions.")

/* Services */
SB_OPERATION(CreateService, ServiceRequest, ServiceResult, SB_ONLY, SB_ADMINISTRATORS,
             CHANGE | UPLOAD, sb_place_root, sb_op_create_service, sb_reply_service,
             "Makes a service.")
SB_OPERATION(ListServices, PlaceRequest, ServicesResult, SB_ONLY, SB_VIEWERS, QUIET, sb_place_asked,
             sb_op_nothing, sb_reply_services, "Lists the services that a node holds.")
SB_OPERATION(GetService, NameAtRequest, ServiceResult, SB_ONLY, SB_VIEWERS, QUIET,
             sb_place_asked_with_name, sb_op_get_service, sb_reply_service, "Describes a service.")
SB_OPERATION(SetService, ServiceRequest, ServiceResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE | UPLOAD,
             sb_place_root, sb_op_set_service, sb_reply_service, "Changes the fields given.")
SB_OPERATION(TestService, NameAtRequest, ServiceTestResult, SB_ONLY, SB_OPERATORS, AUDITED | SLOW,
             sb_place_asked_with_name, sb_op_test_service, sb_reply_service_test,
             "Sends a GET to each endpoint that the node reaches, and tells how far it got. Calls "
             "no action. Waits for up to 10 s.")
SB_OPERATION(DeleteService, NameRequest, Result, SB_ONLY, SB_ADMINISTRATORS, CHANGE, sb_place_root,
             sb_op_delete_service, sb_reply_hints, "Deletes a service.")

/* Sources */
SB_OPERATION(CreateSource, SourceRequest, SourceResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_create_source, sb_reply_source, "Makes a source.")
SB_OPERATION(ListSources, PlaceRequest, SourcesResult, SB_ONLY, SB_VIEWERS, QUIET, sb_place_asked,
             sb_op_nothing, sb_reply_sources, "Lists the sources that a node holds.")
SB_OPERATION(GetSource, NameAtRequest, SourceResult, SB_ONLY, SB_VIEWERS, QUIET, sb_place_source,
             sb_op_get_source, sb_reply_source,
             "Describes a source, with its health if its home can be reached.")
SB_OPERATION(SetSource, SourceRequest, SourceResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_set_source, sb_reply_source,
             "Changes a source, which then subscribes afresh.")
SB_OPERATION(ReplaceSourceSecret, NameRequest, SourceResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_replace_source_secret, sb_reply_source,
             "Replaces the secret in a source's URL, and ends the old one.")
SB_OPERATION(DeleteSource, NameRequest, Result, SB_ONLY, SB_ADMINISTRATORS, CHANGE, sb_place_root,
             sb_op_delete_source, sb_reply_hints, "Deletes a source.")

/* Senders */
SB_OPERATION(ListSenders, SendersRequest, SendersResult, SB_ONLY, SB_VIEWERS, QUIET | SLOW,
             sb_place_asked, sb_op_list_senders, sb_reply_senders,
             "Lists who has sent events to a node and to those below it, and who has stopped.")
SB_OPERATION(ForgetSenders, SendersRequest, SendersResult, SB_ONLY, SB_OPERATORS, AUDITED | SLOW,
             sb_place_asked, sb_op_forget_senders, sb_reply_senders,
             "Forgets the selected senders of a Topic, on a node and those below it, until they "
             "send again.")

/* Join tokens */
SB_OPERATION(CreateJoinToken, JoinTokenRequest, JoinTokenResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_create_join_token, sb_reply_join_token,
             "Makes a token with which sites add themselves to the tree, and returns it.")
SB_OPERATION(ListJoinTokens, PlaceRequest, JoinTokensResult, SB_ONLY, SB_VIEWERS, QUIET,
             sb_place_root, sb_op_nothing, sb_reply_join_tokens, "Lists the join tokens.")
SB_OPERATION(DeleteJoinToken, DeleteRequest, Result, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_delete_join_token, sb_reply_hints,
             "Ends a join token. The sites that have joined with it stay.")

/* Nodes */
SB_OPERATION(AddNode, NodeRequest, NodeResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE, sb_place_root,
             sb_op_add_node, sb_reply_node, "Adds a node to the tree, and makes its token.")
SB_OPERATION(ListNodes, PlaceRequest, NodesResult, SB_ONLY, SB_VIEWERS, QUIET, sb_place_asked,
             sb_op_report, sb_reply_nodes,
             "Lists the nodes that a node knows: itself, unless it is the root, and all below it. "
             "Also gives the state and the problems of each, without asking any of them.")
SB_OPERATION(GetNode, NameAtRequest, NodeResult, SB_ONLY, SB_VIEWERS, QUIET,
             sb_place_asked_with_name, sb_op_get_node, sb_reply_node, "Describes a node.")
SB_OPERATION(SetNode, NodeRequest, NodeResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE, sb_place_root,
             sb_op_set_node, sb_reply_node,
             "Changes a node's trust or settings. Settings that fail on the node are rolled back, "
             "and that is a fault; if the node is away, they apply when it is back.")
SB_OPERATION(ReplaceNodeToken, TokenRequest, NodeResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_replace_node_token, sb_reply_node,
             "Ends a node's token, at once or after the overlap, and makes another.")
SB_OPERATION(RevokeNodeTokens, RevokeRequest, NodeResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_revoke_node_tokens, sb_reply_node,
             "Ends a node's tokens, and so its link. Events for it wait.")
SB_OPERATION(DeleteNode, DeleteRequest, Result, SB_ONLY, SB_ADMINISTRATORS, CHANGE, sb_place_root,
             sb_op_delete_node, sb_reply_hints,
             "Deletes a node that has no children, with the subscriptions that it delivers.")
SB_OPERATION(DropOrphans, OrphansRequest, CountResult, SB_ONLY, SB_ADMINISTRATORS, AUDITED,
             sb_place_asked, sb_op_drop_orphans, sb_reply_count,
             "Deletes, on a node and those below it, the entities that the root does not know.")

/* Groups of nodes */
SB_OPERATION(CreateGroup, GroupRequest, GroupResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE,
             sb_place_root, sb_op_create_group, sb_reply_group, "Makes a group of nodes.")
SB_OPERATION(ListGroups, PlaceRequest, GroupsResult, SB_ONLY, SB_VIEWERS, QUIET, sb_place_root,
             sb_op_nothing, sb_reply_groups, "Lists the groups, each with its members.")
SB_OPERATION(GetGroup, NameAtRequest, GroupResult, SB_ONLY, SB_VIEWERS, QUIET, sb_place_root,
             sb_op_get_group, sb_reply_group, "Describes a group.")
SB_OPERATION(SetGroup, GroupRequest, GroupResult, SB_ONLY, SB_ADMINISTRATORS, CHANGE, sb_place_root,
             sb_op_set_group, sb_reply_group,
             "Changes the settings or the fallback of a group, and so of its members.")
SB_OPERATION(DeleteGroup, NameRequest, Result, SB_ONLY, SB_ADMINISTRATORS, CHANGE, sb_place_root,
             sb_op_delete_group, sb_reply_hints,
             "Deletes a group that has no members, and is nothing's home.")

/* Dead letters */
SB_OPERATION(ListDeadLetters, DeadLettersRequest, DeadLettersResult, SB_OWNER_OR, SB_VIEWERS, QUIET,
             sb_place_dead_letters, sb_op_list_dead, sb_reply_dead_letters,
             "Lists a subscription's dead letters.")
SB_OPERATION(RetryDeadLetters, NameAtRequest, CountResult, SB_OWNER_OR, SB_OPERATORS, AUDITED,
             sb_place_home, sb_op_retry_dead, sb_reply_count,
             "Queues a subscription's dead letters again.")
SB_OPERATION(DropDeadLetters, DropRequest, CountResult, SB_OWNER_OR, SB_ADMINISTRATORS, AUDITED,
             sb_place_home, sb_op_drop_dead, sb_reply_count,
             "Discards a subscription's dead letters, or only those that were listed.")
SB_OPERATION(BuryDeadLetters, NameAtRequest, CountResult, SB_OWNER_OR, SB_OPERATORS, AUDITED,
             sb_place_home, sb_op_bury_dead, sb_reply_count,
             "Makes a dead letter of each queued event that fails, until the receiver takes one. "
             "Count is how many were made within 5 s. A Hint says how many events are still to be "
             "tried.")

/* Tails */
SB_OPERATION(OpenTail, OpenTailRequest, OpenTailResult, SB_PRINCIPALS, SB_ADMINISTRATORS, AUDITED,
             sb_place_here, sb_op_open_tail, sb_reply_tail,
             "Starts a live view of events, which never holds up a publisher. For anyone whom the "
             "subscriber ACL of each topic named admits.")
SB_OPERATION(ReadTail, ReadTailRequest, ReadTailResult, SB_OWNER_OR, SB_NOBODY, QUIET,
             sb_place_here, sb_op_read_tail, sb_reply_tail_events,
             "Returns as soon as the tail has events, or with none after the wait.")
SB_OPERATION(CloseTail, CloseTailRequest, Result, SB_OWNER_OR, SB_NOBODY, QUIET, sb_place_here,
             sb_op_close_tail, sb_reply_hints, "Ends a tail.")

/* Searches */
SB_OPERATION(StartSearch, StartSearchRequest, StartSearchResult, SB_PRINCIPALS, SB_ADMINISTRATORS,
             AUDITED, sb_place_here, sb_op_start_search, sb_reply_search,
             "Starts a search of the events that the tree's nodes store. For anyone whom the "
             "subscriber ACL of each topic named admits.")
SB_OPERATION(ReadSearch, ReadSearchRequest, ReadSearchResult, SB_OWNER_OR, SB_NOBODY, QUIET,
             sb_place_here, sb_op_read_search, sb_reply_search_page,
             "Gives a search's next matches in order of time, or only its progress after half a "
             "second. Call it until Done.")
SB_OPERATION(EndSearch, EndSearchRequest, Result, SB_OWNER_OR, SB_NOBODY, QUIET, sb_place_here,
             sb_op_end_search, sb_reply_hints, "Ends a search that is not done.")

/* Status */
SB_OPERATION(GetHistory, HistoryRequest, HistoryResult, SB_ONLY, SB_VIEWERS, QUIET, sb_place_asked,
             sb_op_get_history, sb_reply_history,
             "Shows the last day of a node, or of one of its topics, subscriptions or links.")
SB_OPERATION(GetSummary, PlaceRequest, StatusResult, SB_ONLY, SB_VIEWERS, QUIET, sb_place_asked,
             sb_op_report, sb_reply_status,
             "As GetStatus, but lists only the topics that have refused events, or used four "
             "fifths of their quota.")
SB_OPERATION(GetMatrix, MatrixRequest, MatrixResult, SB_ONLY, SB_VIEWERS, QUIET, sb_place_asked,
             sb_op_get_matrix, sb_reply_matrix,
             "Shows which stamp each of a node's children has confirmed, for each entity.")
SB_OPERATION(GetStatus, PlaceRequest, StatusResult, SB_ONLY, SB_VIEWERS, QUIET, sb_place_asked,
             sb_op_report, sb_reply_status,
             "Reports on the node, its tiers, topics and subscriptions.")

/* The configuration as a whole */
SB_OPERATION(ExportConfiguration, PlaceRequest, ExportResult, SB_ONLY, SB_ADMINISTRATORS, AUDITED,
             sb_place_root, sb_op_export, sb_reply_export,
             "Gives the routing table as a YAML document, which names a file for each secret.")
SB_OPERATION(ApplyConfiguration, ApplyRequest, ApplyResult, SB_ONLY, SB_ADMINISTRATORS,
             CHANGE | UPLOAD, sb_place_root, sb_op_apply, sb_reply_apply,
             "Makes the routing table match a YAML document, in one change, and lists the "
             "differences. With DryRun it changes nothing.")
SB_OPERATION(Explain, ExplainRequest, ExplainResult, SB_ONLY, SB_VIEWERS, QUIET | UPLOAD,
             sb_place_root_or_here, sb_op_nothing, sb_reply_explanation,
             "Says what would become of an event on a path, without publishing it.")

/* The types of the requests */
SB_REQUEST(TopicRequest, "the element Name", IF_STAMP, DISCARD)
SB_REQUEST(PlaceRequest, "a required element", NONE, NONE)
SB_REQUEST(MatrixRequest, "a required element", NONE, NONE)
SB_REQUEST(HistoryRequest, "a required element", NONE, NONE)
SB_REQUEST(SendersRequest, "a required element", NONE, NONE)
SB_REQUEST(NameRequest, "the element Name", IF_STAMP, NONE)
SB_REQUEST(DeleteRequest, "the element Name", IF_STAMP, DISCARD)
SB_REQUEST(OrphansRequest, "a required element", NONE, DISCARD)
SB_REQUEST(PrincipalRequest, "the element Name", IF_STAMP, DISCARD)
SB_REQUEST(TokenRequest, "the element Name", IF_STAMP, NONE)
SB_REQUEST(RevokeRequest, "the element Name", IF_STAMP, NONE)
SB_REQUEST(NameAtRequest, "the element Name", NONE, NONE)
SB_REQUEST(ServiceRequest, "the element Name", IF_STAMP, NONE)
SB_REQUEST(SourceRequest, "the element Name", IF_STAMP, NONE)
SB_REQUEST(JoinTokenRequest, "the element Name", NONE, NONE)
SB_REQUEST(NodeRequest, "the element Name", IF_STAMP, DISCARD)
SB_REQUEST(GroupRequest, "the element Name", IF_STAMP, NONE)
SB_REQUEST(SubscriptionRequest, "a required element", IF_STAMP, NONE)
SB_REQUEST(DeadLettersRequest, "the element Name", NONE, NONE)
SB_REQUEST(DropRequest, "the element Name", NONE, NONE)
SB_REQUEST(RuleRequest, "the element Topic or Name", IF_STAMP, NONE)
SB_REQUEST(TopicPartRequest, "the element Topic", IF_STAMP, NONE)
SB_REQUEST(RateRequest, "the element Name or EventsPerHour", NONE, NONE)
SB_REQUEST(ReplayRequest, "the element Name or Since", NONE, NONE)
SB_REQUEST(ReportRequest, "the element Name or State", NONE, NONE)
SB_REQUEST(OpenTailRequest, "the element Expression", NONE, NONE)
SB_REQUEST(ReadTailRequest, "the element Tail", NONE, NONE)
SB_REQUEST(CloseTailRequest, "the element Tail", NONE, NONE)
SB_REQUEST(StartSearchRequest, "the element Expression", NONE, NONE)
SB_REQUEST(ReadSearchRequest, "the element Search", NONE, NONE)
SB_REQUEST(EndSearchRequest, "the element Search", NONE, NONE)
SB_REQUEST(ApplyRequest, "the element Document, or a File's Name or Contents", NONE, DISCARD)
SB_REQUEST(ExplainRequest, "the element Path", NONE, NONE)

#undef SB_OPERATION
#undef SB_REQUEST
