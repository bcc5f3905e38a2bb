"""What an ini file asks for, in the form that the hook and the driver share."""
